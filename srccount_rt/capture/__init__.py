"""Live audio and recordings on their way to the pipeline. Only `inputs` and `stream` load PortAudio."""
