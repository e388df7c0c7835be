"""The Faust worker, and Kafka in and out."""
