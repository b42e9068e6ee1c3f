"""Classifies the nodes of a graph that is given as NumPy arrays, and suggests new links in it."""

import numpy as np

import rondo

# In this made-up graph, the features hint at a node's class, and most edges stay within a class.
random = np.random.default_rng(0)
labels = np.arange(3000) % 3
features = random.normal(size=(3000, 8)) + 0.5 * random.normal(size=(3, 8))[labels]
source, target = random.integers(3000, size=(2, 15_000))
target = np.where(random.random(len(source)) < 0.6, target - target % 3 + source % 3, target)

graph = rondo.gnn.import_graph(nodes=features, edges=np.stack([source, target]), labels=labels)
model = rondo.gnn.train(graph)
print("Accuracy:", model.test(graph)["accuracy"])
print("Classes:", model.predict(graph)[:10])
print("Embeddings:", model.embed(graph).shape)

links = rondo.gnn.train(graph, task="links", num_passes=3)
print("New links for node 7:", links.predict(graph, nodes=[7], top_k=3)["target"])
