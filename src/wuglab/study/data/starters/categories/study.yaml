#   wuglab check THIS_FOLDER     lists every problem, and says what would run
#   wuglab run THIS_FOLDER       runs it, and writes a report
#
# Paths are relative to this file. A flag on the command line overrides a setting here.

# The report opens with the question. Change these two lines when the study is yours.
question: Does one sentence teach whether a new noun is count or mass?
citation: Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708

# The columns split (train, dev, test), category and sentence, with the blank as ___.
# CSV, TSV or xlsx. Columns of your own, such as `frame`, are carried into the results.
stimuli: stimuli.csv

# Known words of each category, the most frequent first. Without them, learning and testing
# still run, but movement and regions are left out.
exemplars: exemplars.csv

# Shown in the report. Change it when the sentences are yours.
credit: Model-written example stimuli.

language: en
model: google-bert/bert-base-uncased

# Some other settings, with their defaults:
# seeds: 20
# steps: 70
# n_exemplars: 500
#
# Every pair of categories is a contrast. To choose, or to set three against each other:
# contrasts: [count-mass]
