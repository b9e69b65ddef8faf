"""Rooms to and from an MQTT broker."""
