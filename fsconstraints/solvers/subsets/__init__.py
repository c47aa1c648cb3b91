"""Best subset regression: an exact search for the linear, logistic or Cox model that fits best."""
