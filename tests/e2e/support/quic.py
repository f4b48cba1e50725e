"""Builds and encrypts QUIC Initial packets (RFC 9001, section 5)."""

import hmac
import struct

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support import wire

CLIENT, SERVER = ("10.0.4.17", 40000), ("198.51.100.4", 443)
VERSIONS = {
    1: ("38762cf7f55934b34d179ae6a4c80cadccbb7f0a", "quic", 0),
    0x6B3343CF: ("0dede3def700a6db819381be6e269dcbf9bd2ed9", "quicv2", 1),
    0xFF00001D: ("afbfec289993d24c9e9786f19c6111e04390a899", "quic", 0),
}


def expand(secret, label, size):
    label = f"tls13 {label}".encode()
    return hmac.digest(secret, bytes([0, size, len(label)]) + label + b"\0\1", "sha256")[:size]


def varint(number):
    return struct.pack("!I", number | 1 << 31)


def crypto(offset, data):
    return b"\6" + varint(offset) + varint(len(data)) + data


def initial(frames, number=0, version=1, first_id=b"first-id", present_id=None):
    salt, label, kind = VERSIONS[version]
    secret = expand(hmac.digest(bytes.fromhex(salt), first_id, "sha256"), "client in", 32)
    present_id, frames = present_id or first_id, frames.ljust(1150, b"\0")
    header = struct.pack("!BIB", 0xC1 | kind << 4, version, len(present_id)) + present_id
    header += b"\0\0" + varint(2 + len(frames) + 16) + struct.pack("!H", number & 0xFFFF)
    nonce = (int.from_bytes(expand(secret, f"{label} iv", 12)) ^ number).to_bytes(12)
    sealed = AESGCM(expand(secret, f"{label} key", 16)).encrypt(nonce, frames, header)
    masker = Cipher(algorithms.AES(expand(secret, f"{label} hp", 16)), modes.ECB()).encryptor()
    mask = masker.update(sealed[2:18])
    masked_number = bytes(a ^ b for a, b in zip(header[-2:], mask[1:3], strict=True))
    return bytes([header[0] ^ mask[0] & 15]) + header[1:-2] + masked_number + sealed


def hello(name, nonce=0):
    message = wire.client_hello(name, ["h3"])[5:]
    return message[:6] + bytes([nonce]) + message[7:]
