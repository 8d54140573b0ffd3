"""Tables in and out, and the examples, labels and folds that are made from them."""
