"""The classes that are written from the layer registry."""

import inspect
import pydoc

import pytest

import millpond as mp

LAYERS = {layer.name: layer for layer in mp._core.list_layers()}
EXPORTED = [getattr(mp, name) for name in mp.__all__]
CLASSES = {kind._name: kind for kind in EXPORTED if hasattr(kind, "_name")}


@pytest.mark.parametrize("name", LAYERS)
def test_help_has_the_registrys_words(name):
    assert name in CLASSES, "list its class in millpond/__init__.py"
    layer = LAYERS[name]
    text = pydoc.render_doc(CLASSES[name], renderer=pydoc.plaintext)
    assert layer.summary in text
    if all(option.value != "STACK" for option in layer.options):
        for option in layer.options:
            assert option.name in inspect.signature(CLASSES[name]).parameters
            assert option.help[1:] in text


@pytest.mark.parametrize(
    ("kind", "positional", "required"),
    [
        (mp.AsyncResource, [], []),
        (mp.PoolResource, ["upstream"], []),
        (mp.ArenaResource, ["upstream"], ["size"]),
        (mp.LimitingAdaptor, ["upstream", "limit"], ["upstream", "limit"]),
        (mp.LoggingAdaptor, ["upstream", "file"], ["upstream"]),
        (mp.TrackingAdaptor, ["upstream"], ["upstream"]),
        (mp.FallbackAdaptor, ["upstream", "to"], ["upstream", "to"]),
    ],
)
def test_a_signature_follows_the_layers_role(kind, positional, required):
    found = inspect.signature(kind).parameters.values()
    assert [p.name for p in found if p.kind is not p.KEYWORD_ONLY] == positional
    assert [p.name for p in found if p.default is p.empty] == required


def test_a_flag_that_is_left_out_has_the_registrys_default():
    assert mp.PoolResource().name == mp.PoolResource(device_fence=True).name == "pool"
    assert mp.PoolResource(device_fence=False).name == "pool(device_fence=false)"
