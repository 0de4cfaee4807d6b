"""`train` and `evaluate`, and all else that the commands do between a table and the estimators.

training     `train`: from a table and options to a scored model
parsing      options that may be given as text
learners     which estimator to train, with the command's defaults
roles        a training table as a `Dataset`, with notes on what was noticed
folder       a folder of parts as a table, sampled
partitioned  such a table as a `Dataset`, which trains on all its rows
holdout      a held-out score, and then a model of all the rows
rows         a later table as a model needs it, and `evaluate`
predictions  a table of results, safe to open in a spreadsheet
summaries    columns and models as plain records
paths        checking where a result will be written
"""
