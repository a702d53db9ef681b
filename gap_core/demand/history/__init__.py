"""What periods and regions add to demand: prices that move, appeal that drifts, launches, and buying nothing."""
