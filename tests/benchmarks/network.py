"""The network's features by gmmex and by transformers on PyTorch, with the same threads, in one run.

pip install torch transformers
python -m tests.benchmarks.network
"""

import time

import numpy as np
import torch
from skimage import data
from transformers import AutoModel

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained import patch_maps, weights
from gmmex_core.features.pretrained.network import shared_network
from gmmex_core.runtime.parallel import CORES, thread_map

if __name__ == "__main__":
    names = "astronaut", "chelsea", "coffee", "rocket", "cell", "immunohistochemistry", "brick", "coins"
    photos = Photo.of_each([getattr(data, name)() for name in names])
    images = [patch_maps.network_input(photo.raster(), photo.box, *patch_maps.base_shape(photo)) for photo in photos]
    model = AutoModel.from_pretrained(weights.REPOSITORY, revision=weights.REVISION)
    torch.set_num_threads(CORES)

    def by_transformers(image):
        pixels = torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225), dtype=torch.float32)
        with torch.inference_mode():
            return model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].numpy()

    ways = {
        "gmmex": lambda: list(thread_map(shared_network().patch_features, images)),
        "transformers": lambda: list(map(by_transformers, images)),
    }
    seconds, features = {}, {}
    for _ in range(3):
        for name, run in ways.items():
            started = time.perf_counter()
            features[name] = run()
            seconds[name] = min(seconds.get(name, np.inf), (time.perf_counter() - started) / len(images))
    cosines = [
        np.mean(np.vecdot(ours := a.reshape(b.shape), b) / np.linalg.norm(ours, axis=1) / np.linalg.norm(b, axis=1))
        for a, b in zip(*features.values(), strict=True)
    ]
    print(
        f"{CORES} threads, seconds an image: {seconds}; {seconds['transformers'] / seconds['gmmex']:.1f} times as fast"
    )
    print(f"Mean cosine of the patches: {np.mean(cosines):.3f}, and {min(cosines):.3f} in the worst image")
