"""Who would choose what: the paper's demand model and the default, their training, and the shares that follow."""
