import ctranslate2
import pytest

from tests.support.speech import speak, task_for
from tidemill import SetupError
from tidemill_workers.cognition import models
from tidemill_workers.cognition.transcribe.recording import Recording
from tidemill_workers.cognition.transcribe.transcript import transcript
from tidemill_workers.cognition.transcribe.whisper import Whisper
from tidemill_workers.cognition.translate import neural

NO_CUBLAS = "Library libcublas.so.12 is not found or cannot be loaded"
NO_MEMORY = "CUDA failed with error out of memory"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)


@pytest.fixture
def unusable_gpu(gpu, monkeypatch):
    # CTranslate2 refuses this one on any machine, with a card or without.
    monkeypatch.setattr(models, "GPU", models.Device("cuda", "unknown"))


def test_a_gpu_that_works_is_used_quietly(gpu, caplog):
    assert models.on_best_device(lambda device: device, lambda _: None) == models.GPU
    assert caplog.messages == []


@pytest.mark.parametrize("cause", [NO_CUBLAS, NO_MEMORY])
def test_a_gpu_that_fails_its_trial_is_passed_over_with_the_cause(gpu, caplog, cause):
    def fail(_):
        raise RuntimeError(cause)

    assert models.on_best_device(lambda device: device, fail) == models.CPU
    [warning] = caplog.messages
    assert cause in warning
    assert ("nvidia-cublas-cu12" in warning) == (cause == NO_CUBLAS)


def test_speech_is_heard_on_the_cpu_beside_an_unusable_gpu(unusable_gpu, caplog, tmp_path):
    task = task_for(speak("Thank you very much.", tmp_path / "thanks.wav"))
    result = transcript(Recording(task.inputs, tmp_path / "samples"), Whisper("tiny"), "en")
    assert "thank you" in result["segments"][0]["text"].lower()
    assert "runs on the CPU" in caplog.text


def test_a_damaged_model_is_not_blamed_on_the_gpu(gpu, caplog, tmp_path):
    (tmp_path / "model.bin").write_text("")
    (tmp_path / "vocabulary.json").write_text("[]")
    with pytest.raises(SetupError, match="Cannot load"):
        Whisper(str(tmp_path))
    assert caplog.messages == []


def test_translation_asks_a_gpu_for_32_bit_floats(gpu, monkeypatch):
    on_cpu, asked = ctranslate2.Translator, []

    def stand_in(folder, device, **settings):
        asked.append((device, settings["compute_type"]))
        return on_cpu(folder, "cpu", **settings)

    monkeypatch.setattr(ctranslate2, "Translator", stand_in)
    translator = neural.Neural("t5", neural._locate("google-t5/t5-small"), "digest")
    assert translator.translate(["Thank you."], "en", "de") == ["Vielen Dank."]
    assert asked == [("cuda", "float32")]
