//! A publisher's secret keys, and the randomness that they and all seeds come from.

use std::io::Write;
use std::path::Path;

use sworn_proof::{PublicKey, RootKey, Signer};
use sworn_query::codec::Malformed;

use crate::error::{Error, at};
use crate::files;

pub(crate) const DIRECTORY: &str = "keys";
/// Read only to certify a signing key, so it can be kept offline.
const ROOT: &str = "root.key";
const SIGNING: &str = "signing.key";
const HEADER: &str = "sworn secret key v1";

pub(crate) fn random() -> Result<[u8; 32], Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

/// Makes a root key and a signing key, and returns the public key and the certificate.
pub(crate) fn generate(data: &Path) -> Result<(PublicKey, Vec<u8>), Error> {
    let dir = data.join(DIRECTORY);
    files::create_private_dir(&dir)?;
    let (root, signing) = (random()?, random()?);
    for (name, secret) in [(ROOT, root), (SIGNING, signing)] {
        let path = dir.join(name);
        let mut file = files::open_private(&path)?;
        writeln!(file, "{HEADER}\n{}", hex::encode(secret))
            .and_then(|()| file.sync_all())
            .map_err(at(&path))?;
    }
    files::sync_dir(&dir)?;
    let root = RootKey::new(&root);
    Ok((root.public(), root.certify(&signing, 1).certificate().to_vec()))
}

pub(crate) fn signer(data: &Path, certificate: Vec<u8>) -> Result<Signer, Error> {
    let path = data.join(DIRECTORY).join(SIGNING);
    let text = std::fs::read_to_string(&path).map_err(at(&path))?;
    let secret = text
        .strip_prefix(HEADER)
        .and_then(|digits| hex::decode(digits.trim()).ok()?.try_into().ok());
    Ok(Signer::new(&secret.ok_or(Malformed::Invalid("signing key"))?, certificate))
}
