"""The spectrogram of a WAV file: python spectrogram.py SOUND.wav PICTURE.npy"""

import sys

import numpy as np
from scipy.io import wavfile

from teleflop import Client


def spectrogram(gpu, path, length=1024, hop=256):
    """The frequencies in Hz, and the power in decibels, with a row for each window."""
    rate, samples = wavfile.read(path)
    p = gpu.pipeline()
    mono = p.array(samples).astype("float32").reshape(len(samples), -1).mean(axis=1)
    windows = p.frame(x=mono, length=length, hop=hop) * np.hanning(length).astype(np.float32)
    decibels = 20 * np.log10(abs(p.rfft(x=windows)) + 1e-9)
    return np.fft.rfftfreq(length, 1 / rate), p.run(decibels)


if __name__ == "__main__":
    frequencies, decibels = spectrogram(Client(), sys.argv[1])
    np.save(sys.argv[2], decibels)
    print(f"{len(decibels)} windows, loudest near {frequencies[decibels.mean(0).argmax()]:.0f} Hz")
