# The report opens with the question. Change these two lines when the study is yours.
question: Does a word that was taught bare take the right endings?
citation: Berko (1958), “The child’s learning of English morphology”, Word 14, 150–177

# Letters that touch {wug} are its ending. Both halves of each pair have the same ending, so neither
# is longer, and each word is right as often as it is wrong.
stimuli: stimuli.csv
credit: Model-written example stimuli.
language: en
model: openai-community/gpt2

by: [ending]
# A model reads "cats" as one token, and {wug}s as two, which it may never have seen for a common
# word. So each novel word stands for a real one, and the report says whether those pass the test.
relearn: real
