"""The containers that baskets come in: each shows its first rows, and cuts itself into splits that follow a plan."""
