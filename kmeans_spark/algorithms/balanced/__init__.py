"""K-means with limits on the clusters' sizes, by an offset for each centre."""
