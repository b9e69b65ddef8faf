"""The commands, as `--help` lists them."""

GROUPS = {
    "Count": {
        "demo": "Play a simulated meeting through the service. Needs no hardware.",
        "run": "Count the talkers at a microphone array, and publish them.",
        "analyze": "Count the talkers in recordings.",
    },
    "Set up": {
        "devices": "List audio inputs, and the preset that fits each.",
        "check": "Test that an array is wired and described correctly.",
        "calibrate": "Learn an array's rotation, channel order and mismatch.",
        "keys": "Make keys that encrypt the messages.",
    },
    "Look": {
        "watch": "Show a running service in the terminal.",
        "web": "Show one room or many on a live page.",
        "report": "List meetings, from logs or a history.",
    },
    "Integrate": {
        "camera": "Point a PTZ camera at whoever has the floor.",
        "fuse": "Make one room, with positions, of several arrays.",
        "relay": "Pass messages on as JSON lines, OSC or ODAS's format, or replay a log.",
        "mqtt": "Bridge rooms to an MQTT broker.",
        "schema": "Print the JSON Schema of the messages.",
    },
    "Test": {
        "simulate": "Write a multichannel scene and its truth.",
        "loopback": "Make a virtual input device, and play a file into it.",
    },
}
COMMANDS = {name: summary for commands in GROUPS.values() for name, summary in commands.items()}
