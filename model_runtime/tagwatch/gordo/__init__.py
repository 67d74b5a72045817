"""Moving in from Gordo: its project files as Fleets and Machines, and its HTTP routes over Tagwatch's scoring."""
