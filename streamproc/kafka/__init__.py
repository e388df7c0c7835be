"""Talking to Kafka: connecting, reading topics and publishing to them."""
