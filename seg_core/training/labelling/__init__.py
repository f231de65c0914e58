"""From footage to model-labelled frames: by a teacher, by boxes that SAM outlines, and by hints."""
