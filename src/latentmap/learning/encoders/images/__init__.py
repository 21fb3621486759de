"""The encoders of images: their pixels, an autoencoder's codes, or a layer of a pretrained network."""
