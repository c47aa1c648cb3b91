"""Learned searches. Whatever needs torch imports it on use."""
