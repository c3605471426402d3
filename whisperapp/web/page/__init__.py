"""The Gradio page. Jobs and their recordings are the server's; edited text is the browser's (see static/)."""

from .hosting import create_demo, mount_page

__all__ = ["create_demo", "mount_page"]
