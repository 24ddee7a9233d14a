"""llama.cpp, Ollama and onnxruntime, with small real models and scorebox's default settings."""

import os
import shutil

import pytest
from broker_support import outcomes
from conftest import ROOT
from installed import conda, hub_model, run, serving
from mlflow_server import free_port

SHORT = {"inputs": {"question": "What is the capital of France?"}, "outputs": "Paris is the capital of France."}
LONG = SHORT | {"outputs": " ".join(f"Parcel {n} left the depot on time." for n in range(1500))}
PAIRS = [
    {"outputs": answer, "expectations": {"expected_response": "The cat sleeps on the sofa."}}
    for answer in ["The cat sleeps on the sofa.", "A cat is asleep on the couch.", "Interest rates rose in March."]
]
CHAT_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
TEMPLATE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """A server with the model `small`, as its address and the GGUF file into which it converted that."""
    # Beside llama.cpp, it would load that one's libraries and crash.
    programs = conda("ollama", "ollama=*=cpu*")
    folder = tmp_path_factory.mktemp("ollama")
    host = f"127.0.0.1:{free_port()}"
    env = os.environ | {
        "HOME": str(folder),
        "OLLAMA_HOST": host,
        "OLLAMA_CONTEXT_LENGTH": "2048",
        "OLLAMA_NO_CLOUD": "1",
    }
    source = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct", *CHAT_FILES)
    (folder / "Modelfile").write_text(f'FROM {source}\nTEMPLATE """{TEMPLATE}"""\n')
    with serving([programs / "ollama", "serve"], f"http://{host}", folder / "log", env=env):
        run(programs / "ollama", "create", "small", env=env, cwd=folder)
        yield host, max(folder.glob(".ollama/models/blobs/*"), key=lambda blob: blob.stat().st_size)


@pytest.fixture
def llama(scorebox, ollama):
    programs = conda("llama.cpp", "llama.cpp=*=cpu*")

    def start(*flags):
        port = free_port()
        scorebox.env.update(OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1", OPENAI_API_KEY="none")
        command = [
            programs / "llama-server",
            "--model",
            ollama[1],
            "--port",
            port,
            "--ctx-size",
            2048,
            "--seed",
            1,
            *flags,
        ]
        return serving(command, f"http://127.0.0.1:{port}/health", scorebox.folder / "log")

    return start


def judge_both(scorebox, uri):
    """The message for the long row, once the short one has a verdict."""
    data = scorebox.write("rows.jsonl", [SHORT, LONG])
    scorebox("run", data, "-s", "relevance_to_query", "--model", uri, "--no-cache", exit=3)
    short, long = outcomes(scorebox, "relevance_to_query")
    assert short in ("yes", "no") and long == "PROVIDER_ERROR", scorebox.rows()[0]
    return scorebox.rows()[1]["relevance_to_query/error_message"]


def test_chat_and_a_judge_on_llama_cpp_with_a_small_context(scorebox, llama):
    with llama():
        data = scorebox.write("question.jsonl", [{"inputs": SHORT["inputs"]}])
        scorebox("run", data, "--predict", 'chat(model="openai:/small")', "-s", "non_empty")
        assert "Paris" in scorebox.rows()[0]["outputs"]
        assert "context" in judge_both(scorebox, "openai:/small")


def test_embeddings_on_llama_cpp(scorebox, llama):
    with llama("--embeddings", "--pooling", "mean"):
        scorebox("run", scorebox.write("pairs.jsonl", PAIRS), "-s", 'semantic_similarity(model="openai:/small")')
    same, near, far = outcomes(scorebox, "semantic_similarity")
    assert same == pytest.approx(1) and same > near > far


def test_a_prompt_that_ollama_cuts_gets_no_verdict(scorebox, ollama):
    scorebox.env["OLLAMA_HOST"] = ollama[0]
    assert "context" in judge_both(scorebox, "ollama:/small").lower()


def test_the_similarity_example_runs_confined(scorebox):
    shutil.copytree(ROOT / "examples/similarity", scorebox.folder, dirs_exist_ok=True)
    shutil.copytree(
        hub_model("Xenova/all-MiniLM-L6-v2", "tokenizer.json", "onnx/model.onnx"), scorebox.folder / "model"
    )
    scorer = ["-s", "similarity.py", "--allow", "similarity.py:read=model"]
    assert scorebox.json("run", "answers.jsonl", *scorer)["confined"] == ["similarity"]
    scorebox("run", scorebox.write("pairs.jsonl", [*PAIRS, PAIRS[0] | {"outputs": LONG["outputs"]}]), *scorer)
    same, near, far, long = outcomes(scorebox, "similarity")
    assert same == pytest.approx(1, abs=1e-5) and near > 0.7 and far < 0.2 and long < 0.3
