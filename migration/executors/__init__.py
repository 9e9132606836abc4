"""Where workers run: on threads of this process, or in Ray actors."""
