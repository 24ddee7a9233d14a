from mlflow.genai.scorers import scorer


@scorer
def mentions_reference(outputs, expected_response):
    """True when the answer contains the expected response."""
    return str(expected_response) in str(outputs)
