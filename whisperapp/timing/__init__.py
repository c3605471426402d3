"""When each word is spoken: from the model's attention, and carried over to edited text."""
