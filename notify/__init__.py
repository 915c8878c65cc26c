"""Telling people: the outbox and its channels, and the inbox of decisions that wait for a person."""
