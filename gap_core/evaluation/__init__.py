"""The paper's tables, the backtest against baselines, and the verdict."""
