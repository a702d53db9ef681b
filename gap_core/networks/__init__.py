"""The PyTorch parts that demand, feasibility and search share. They know nothing about markets."""
