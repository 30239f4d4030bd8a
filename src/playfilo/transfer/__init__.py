"""Moving history between a store and the world outside it: import, export, push, pull."""
