//! Discovery, watches, admission, parking and release.
