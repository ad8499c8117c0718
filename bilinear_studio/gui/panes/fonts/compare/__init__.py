"""The Compare page: the paper's font models beside the default method and the true letters."""
