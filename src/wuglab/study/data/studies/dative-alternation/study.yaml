question: Is a verb that was seen only in the prepositional dative preferred in the double-object frame?
citation: Thrush, Wilcox & Levy (2020), “Investigating novel verb learning in BERT”, BlackboxNLP, 265–275
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: en
model: openai-community/gpt2
