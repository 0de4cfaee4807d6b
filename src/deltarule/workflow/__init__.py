"""What the commands do, between a user's files and the estimators.

dataset      a training file as features, a target, weights and groups
folder       a folder of parts as a table, sampled
partitioned  such a table as a dataset, which trains on all its rows
learners     which estimator to train, with the command's defaults
fitting      one fit of any estimator to a dataset
holdout      which rows to score on
training     an honest score, and then a model of all the rows
tuning       the same, after a search
origin       what a model remembers of its training file
rows         a later file, as that model needs it
predictions  a table of results, safe to open in a spreadsheet
summaries    columns, scores and models as plain records
reporting    a report from a file
paths        checking where a result will be written
"""
