# The report opens with the question. Change these two lines when the study is yours.
question: Which plural does a made-up German noun take?
citation: McCurdy, Lopez & Goldwater (2020), with the data at github.com/kmccurdy/german-wug-data

# Nothing is trained: the model reads each noun's letters.
stimuli: stimuli.csv
credit: Model-written example stimuli. The shares are invented, and are nobody's judgements.
language: de
model: google-bert/bert-base-german-cased

context: context
# Rows with one value here are the alternatives of one item. Each gets its share of the probability.
options: wug
# If one alternative is right, mark it with 1 in a column, and name that here for an accuracy.
# answer: right

# Put the share of people who chose each form in this column.
human: share
by: [suffix, article]
