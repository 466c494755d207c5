"""Everything that runs on Ray.

Ray reads its network settings when it is imported, so it is imported inside functions, after
`session.ray_session` has set them.
"""
