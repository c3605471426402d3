"""Who said which words: phrases, an embedding for each, clusters of those, and a path through the clusters."""
