"""The Logistic regression topic: a linear classifier, its loss and its decision threshold."""
