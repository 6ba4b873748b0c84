"""Array routines that the model families share. Nothing here knows of frames or labels."""
