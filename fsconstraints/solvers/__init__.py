"""The lowered rules, and the engines that read them."""
