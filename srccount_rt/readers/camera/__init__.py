"""From the main talker to a PTZ camera's shots."""
