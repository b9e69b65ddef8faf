"""One room from several arrays: bearings are matched by when they speak, crossed, and given seats."""
