def publish(r):
    pass
