apiVersion: v2
name: component
description: One Deployment that waits for another release
version: 1.0.0
