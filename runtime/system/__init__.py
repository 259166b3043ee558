"""The operating system and the event loop: processes, files, tasks and logs."""
