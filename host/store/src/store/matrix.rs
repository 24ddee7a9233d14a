//! The runs of a matrix, which are ordinary runs that name it in their manifests.

use crate::{Error, Run, Store};

impl Store {
    /// The runs of the matrix that `reference` names: by its id, the start of that, or its name, unless a run has
    /// taken that name since.
    pub fn find_matrix(&self, reference: &str) -> Result<Option<Vec<Run>>, Error> {
        for run in self.attempts()? {
            let manifest = run.manifest();
            if manifest.name.as_deref() == Some(reference) || manifest.id.starts_with(reference) {
                break;
            }
            if manifest.matrix.as_ref().is_some_and(|matrix| matrix.is_called(reference)) {
                return self.matrix_of(&run);
            }
        }
        Ok(None)
    }

    /// All runs of the matrix that `run` belongs to, in order. They lie beside it, wherever that is.
    pub fn matrix_of(&self, run: &Run) -> Result<Option<Vec<Run>>, Error> {
        let Some(matrix) = &run.manifest().matrix else { return Ok(None) };
        let folder = std::path::absolute(run.folder())?;
        let (mut runs, _unreadable) = Self::list_in(folder.parent().unwrap_or(&folder))?;
        runs.retain(|other| other.manifest().matrix.as_ref().is_some_and(|its| its.id == matrix.id));
        runs.sort_by_key(|other| other.manifest().matrix.as_ref().map(|its| its.place));
        Ok(Some(runs))
    }
}
