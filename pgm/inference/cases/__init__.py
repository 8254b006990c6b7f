"""One model under many cases of evidence."""
