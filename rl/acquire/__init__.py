"""Classification with costly features: a policy buys fields for each case, within the rules."""
