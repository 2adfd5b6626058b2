# The image's tag, and the version that the release in `after` must have reached.
version: 1.27.0
# The release to wait for.
after: ""
