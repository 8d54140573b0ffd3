"""Tables in and out, Arabic text, question and answer, folds and checks."""
