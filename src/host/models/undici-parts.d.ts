// undici describes only its entry point. What is taken from its own files only stands in for globals.
declare module "undici/lib/*";
