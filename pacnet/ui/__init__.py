"""The pygame windows (viewer, network editor, training monitor) and image export."""

import os

# Modules here import pygame before `pacnet.rendering`, which also sets this.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
