//! What must hold for any input. Each check panics if it does not; `make fuzz` looks for such an input.

mod annotation;
mod import;
mod review;

pub use annotation::check_annotation;
pub use import::check_import;
pub use review::Handler;

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn seeds(target: &str) -> Vec<Vec<u8>> {
        let folder = fs::read_dir(format!("{}/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        folder.map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn the_annotation_seeds_pass_and_parse() {
        let parsed = seeds("annotation").into_iter().filter(|seed| check_annotation(str::from_utf8(seed).unwrap()));
        assert!(parsed.count() >= 7);
    }

    #[test]
    fn the_import_seeds_pass_and_are_edited() {
        for seed in seeds("import").into_iter().map(|seed| String::from_utf8(seed).unwrap()) {
            assert!(check_import(&seed), "{seed}");
        }
    }

    #[test]
    fn the_review_seeds_pass_and_get_patches() {
        let handler = Handler::start().unwrap();
        let patched = seeds("review").into_iter().filter(|seed| handler.check(seed));
        assert!(patched.count() >= 6);
        let is_refused = |seed: &&Vec<u8>| handler.post("/sync", seed).is_some_and(|answer| answer["allowed"] == false);
        assert!(seeds("review").iter().filter(is_refused).count() >= 2);
    }
}
