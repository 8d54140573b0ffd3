"""One reader for each kind of file. `farz.data.reading` chooses among them."""
