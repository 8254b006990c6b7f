"""The small networks that ship with the package. They know no talker, and run on numpy."""
