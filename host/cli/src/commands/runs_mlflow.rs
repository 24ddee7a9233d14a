use crate::Exit;

pub fn execute(_filter: Option<&str>, _experiment: Option<&str>, _json: bool) -> anyhow::Result<Exit> {
    anyhow::bail!("`runs --mlflow` is not built yet")
}
